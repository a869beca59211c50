`timescale 1ns / 1ps

// Gives the shell its clocks. The models of the PHY and of the UART connect here.
module bench;
    reg clock = 0, reset = 1;
    always #(500.0 / `CLOCK_MHZ) clock = !clock;
    initial #200 reset = 0;

`ifdef ETHERNET
    reg rx_clock = 0, rx_ctl = 0, tx_clock = 0;
    reg [3:0] rx_data = 0;
    wire tx_ctl, forwarded;
    wire [3:0] tx_data;
    always #4 rx_clock = !rx_clock;
    // RGMII wants the clock in the middle of the data. The FPGA or the PHY adds that, by the board.
    always @(forwarded) tx_clock <= #2 forwarded;

    top top (
        .clock(clock), .reset(reset), .eth_clocks_rx(rx_clock), .eth_clocks_tx(forwarded),
        .eth_rx_ctl(rx_ctl), .eth_rx_data(rx_data), .eth_tx_ctl(tx_ctl), .eth_tx_data(tx_data)
    );
`else
    reg receive = 1;
    wire transmit;

    top top (.clock(clock), .reset(reset), .serial_rx(receive), .serial_tx(transmit));
`endif
endmodule

// The ECP5's cells around its pins, by what Lattice's guide says that they do. Delays are left out.
module DELAYG #(parameter DEL_MODE = "", DEL_VALUE = 0) (input A, output Z);
    assign Z = A;
endmodule

module FD1S3BX (input CK, D, PD, output reg Q = 1);
    always @(posedge CK or posedge PD) Q <= PD | D;
endmodule

module IDDRX1F (input SCLK, D, output reg Q0, Q1);
    reg rising, falling;
    always @(negedge SCLK) falling <= D;
    always @(posedge SCLK) {rising, Q0, Q1} <= {D, rising, falling};
endmodule

module ODDRX1F (input SCLK, D0, D1, output reg Q);
    reg second;
    always @(SCLK) if (SCLK) {Q, second} <= {D0, D1}; else Q <= second;
endmodule

module TRELLIS_IO #(parameter DIR = "") (inout B, input I, T, output O);
    assign B = T ? 1'bz : I;
    assign O = B;
endmodule
