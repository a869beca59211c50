# Packages the Verilog beside this file as an IP in ip/, and as the Vitis kernel design.xo:
#     vivado -mode batch -source package.tcl -tclargs PART
if {$argc != 1} {
    error "name the part, as in: -tclargs xck26-sfvc784-2LV-c"
}
cd [file dirname [file normalize [info script]]]

create_project -force packaging packaging -part [lindex $argv 0]
add_files -norecurse $source
set_property top $top [current_fileset]
update_compile_order -fileset sources_1
ipx::package_project -root_dir ip -vendor gatecl -library kernel -taxonomy /KernelIP -import_files -force

set core [ipx::current_core]
foreach bus [list {*}$other_ports {*}$memory_ports] {
    ipx::associate_bus_interfaces -busif $bus -clock ap_clk $core
}
# SmartConnect sizes its queues by these.
foreach port $memory_ports {
    set bus [ipx::get_bus_interfaces $port -of_objects $core]
    foreach {name value} [list NUM_READ_OUTSTANDING $bursts_in_flight NUM_WRITE_OUTSTANDING $bursts_in_flight \
            MAX_BURST_LENGTH $burst_beats SUPPORTS_NARROW_BURST $narrow_bursts] {
        set_property value $value [ipx::add_bus_parameter -quiet $name $bus]
    }
}
# The design runs at whatever clock it is given.
set frequency [ipx::add_bus_parameter -quiet FREQ_HZ [ipx::get_bus_interfaces ap_clk -of_objects $core]]
set_property value 250000000 $frequency
set_property value_resolve_type user $frequency

set_property sdx_kernel true $core
set_property sdx_kernel_type rtl $core
set_property supported_families { } $core
set_property auto_family_support_level level_2 $core
ipx::create_xgui_files $core
ipx::update_checksums $core
ipx::save_core $core
close_project -delete

package_xo -force -xo_path design.xo -kernel_name $top -ip_directory ip -kernel_xml kernel.xml
