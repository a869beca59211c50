`timescale 1ns / 1ps

// The signals of AMD's hard block that its model uses: those that it drives, and those that it reads.
`define DRIVEN \
    `PIN(1, user_clk) `PIN(1, user_reset) `PIN(1, user_lnk_up) `PIN(2, cfg_max_payload) `PIN(3, cfg_max_read_req) \
    `PIN(16, cfg_function_status) `PIN(4, cfg_interrupt_msi_enable) `PIN(1, cfg_interrupt_msi_sent) \
    `PIN(1, cfg_interrupt_msi_fail) `PIN(1, s_axis_rq_tready) `PIN(1, s_axis_cc_tready) \
    `PIN(128, m_axis_rc_tdata) `PIN(4, m_axis_rc_tkeep) `PIN(75, m_axis_rc_tuser) `PIN(1, m_axis_rc_tlast) `PIN(1, m_axis_rc_tvalid) \
    `PIN(128, m_axis_cq_tdata) `PIN(4, m_axis_cq_tkeep) `PIN(88, m_axis_cq_tuser) `PIN(1, m_axis_cq_tlast) `PIN(1, m_axis_cq_tvalid)
`define READ \
    `PIN(32, cfg_interrupt_msi_int) `PIN(1, m_axis_rc_tready) `PIN(1, m_axis_cq_tready) \
    `PIN(128, s_axis_rq_tdata) `PIN(4, s_axis_rq_tkeep) `PIN(62, s_axis_rq_tuser) `PIN(1, s_axis_rq_tlast) `PIN(1, s_axis_rq_tvalid) \
    `PIN(128, s_axis_cc_tdata) `PIN(4, s_axis_cc_tkeep) `PIN(33, s_axis_cc_tuser) `PIN(1, s_axis_cc_tlast) `PIN(1, s_axis_cc_tvalid)

module bench;
    reg clock = 0, reset = 1;
    always #(500.0 / `CLOCK_MHZ) clock = !clock;
    top top (.clock(clock), .reset(reset));

`define PIN(bits, name) logic [bits - 1:0] name;
    `DRIVEN `READ

    // The beats that the design has moved.
    reg [31:0] reads = 0, writes = 0;
    always @(posedge clock) begin
        reads <= reads + (top.gatecl_top.m_axi_RVALID & top.gatecl_top.m_axi_RREADY);
        writes <= writes + (top.gatecl_top.m_axi_WVALID & top.gatecl_top.m_axi_WREADY);
    end
endmodule

module pcie_usp (
`define PIN(bits, name) output [bits - 1:0] name,
    `DRIVEN
`define PIN(bits, name) input [bits - 1:0] name,
    `READ
    input sys_reset
);
`define PIN(bits, name) assign name = bench.name;
    `DRIVEN
`define PIN(bits, name) assign bench.name = name;
    `READ
endmodule

module IBUFDS_GTE4 #(parameter REFCLK_HROW_CK_SEL = 0) (input CEB, I, IB, output O, ODIV2);
    assign {O, ODIV2} = {I, I};
endmodule

module FDPE #(parameter INIT = 1) (input C, CE, D, PRE, output reg Q = INIT);
    always @(posedge C or posedge PRE) if (PRE) Q <= 1; else if (CE) Q <= D;
endmodule
