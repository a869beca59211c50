# Packages design.v, beside this file, as an IP in ip/ and as the Vitis kernel design.xo:
#     vivado -mode batch -source package.tcl -tclargs PART
if {$argc != 1} {
    error "name the part, as in: -tclargs xck26-sfvc784-2LV-c"
}
cd [file dirname [file normalize [info script]]]

create_project -force packaging packaging -part [lindex $argv 0]
add_files -norecurse design.v
set_property top gatecl_design [current_fileset]
update_compile_order -fileset sources_1
ipx::package_project -root_dir ip -vendor gatecl -library kernel -taxonomy /KernelIP -import_files -force

set core [ipx::current_core]
foreach bus {s_axi_control m_axi_gmem} {
    ipx::associate_bus_interfaces -busif $bus -clock ap_clk $core
}
set_property sdx_kernel true $core
set_property sdx_kernel_type rtl $core
ipx::create_xgui_files $core
ipx::update_checksums $core
ipx::save_core $core
close_project -delete

package_xo -force -xo_path design.xo -kernel_name gatecl_design -ip_directory ip -kernel_xml kernel.xml
