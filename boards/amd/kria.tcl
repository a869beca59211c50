# Puts the IP that package.tcl has made beside a Kria's processor, and routes that to design.bit:
#     vivado -mode batch -source block_design.tcl -tclargs PART
cd [file dirname [file normalize [info script]]]

create_project -force system vivado -part [lindex $argv 0]
set_property board_part [get_board_parts "*:$board:*" -latest_file_version] [current_project]
set_property ip_repo_paths ip [current_project]
update_ip_catalog
create_bd_design system

set processor [create_bd_cell -type ip -vlnv xilinx.com:ip:zynq_ultra_ps_e processor]
apply_bd_automation -rule xilinx.com:bd_rule:zynq_ultra_ps_e -config {apply_board_preset 1} $processor
# Nothing of this is in the bitstream: the overlay tells Linux the same clock and widths.
set_property -dict [list \
    CONFIG.PSU__FPGA_PL0_ENABLE 1 CONFIG.PSU__FPGA_PL1_ENABLE 0 CONFIG.PSU__CRL_APB__PL0_REF_CTRL__FREQMHZ $clock_mhz \
    CONFIG.PSU__USE__M_AXI_GP0 1 CONFIG.PSU__MAXIGP0__DATA_WIDTH 128 \
    CONFIG.PSU__USE__M_AXI_GP1 0 CONFIG.PSU__USE__M_AXI_GP2 0 \
    CONFIG.PSU__USE__S_AXI_GP2 1 CONFIG.PSU__SAXIGP2__DATA_WIDTH 128 \
    CONFIG.PSU__USE__IRQ0 1] $processor

create_bd_cell -type ip -vlnv gatecl:kernel:gatecl_top:1.0 kernels
create_bd_cell -type ip -vlnv xilinx.com:ip:proc_sys_reset resets
set_property CONFIG.NUM_SI 1 [create_bd_cell -type ip -vlnv xilinx.com:ip:smartconnect control]
set_property CONFIG.NUM_SI [llength $memory_ports] [create_bd_cell -type ip -vlnv xilinx.com:ip:smartconnect memory]

set buses {
    processor/M_AXI_HPM0_FPD control/S00_AXI
    control/M00_AXI kernels/s_axi_control
    memory/M00_AXI processor/S_AXI_HP0_FPD
}
foreach port $memory_ports {
    lappend buses kernels/$port [format memory/S%02d_AXI [lsearch -exact $memory_ports $port]]
}
foreach {master slave} $buses {
    connect_bd_intf_net [get_bd_intf_pins $master] [get_bd_intf_pins $slave]
}
foreach {driver loads} {
    processor/pl_clk0 {
        processor/maxihpm0_fpd_aclk processor/saxihp0_fpd_aclk resets/slowest_sync_clk control/aclk memory/aclk kernels/ap_clk
    }
    processor/pl_resetn0 resets/ext_reset_in
    resets/interconnect_aresetn {control/aresetn memory/aresetn}
    resets/peripheral_aresetn kernels/ap_rst_n
    kernels/interrupt processor/pl_ps_irq0
} {
    foreach load $loads {
        connect_bd_net [get_bd_pins $driver] [get_bd_pins $load]
    }
}

assign_bd_address -offset $control_address -range 0x10000 -target_address_space [get_bd_addr_spaces processor/Data] \
    [get_bd_addr_segs kernels/s_axi_control/*]
assign_bd_address
validate_bd_design
save_bd_design

add_files -norecurse [make_wrapper -files [get_files system.bd] -top]
set_property top system_wrapper [current_fileset]
update_compile_order -fileset sources_1
launch_runs impl_1 -to_step write_bitstream -jobs 4
wait_on_run impl_1

# Vivado writes a bitstream even if it misses its clock.
open_run impl_1
foreach check {-setup -hold} {
    set slack [get_property SLACK [get_timing_paths $check]]
    if {$slack < 0} {
        error "the design misses $clock_mhz MHz by [expr {-$slack}] ns: build it with a lower -gatecl-budget"
    }
}
file copy -force vivado/system.runs/impl_1/system_wrapper.bit design.bit
