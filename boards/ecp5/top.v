// What a bare ECP5 adds around the shell: its pins, and a PLL from the oscillator to the clock.
module top (
`ifdef HOLDS_A_PIN_HIGH
    output wire high,
`endif
    input  wire oscillator,
    input  wire receive,
    output wire transmit
);
    wire clock, locked;
`ifdef HOLDS_A_PIN_HIGH
    assign high = 1'b1;
`endif

    (* ICP_CURRENT = "12", LPF_RESISTOR = "8", MFG_ENABLE_FILTEROPAMP = "1", MFG_GMCREF_SEL = "2" *)
    EHXPLLL #(
        .CLKI_DIV(`INPUT_DIVIDER), .CLKFB_DIV(`FEEDBACK_DIVIDER), .FEEDBK_PATH("CLKOP"),
        .CLKOP_ENABLE("ENABLED"), .CLKOP_DIV(`OUTPUT_DIVIDER), .CLKOP_CPHASE(`OUTPUT_DIVIDER / 2 - 1)
    ) pll (
        .CLKI(oscillator), .CLKFB(clock), .CLKOP(clock), .LOCK(locked),
        .RST(1'b0), .STDBY(1'b0), .PLLWAKESYNC(1'b0), .ENCLKOP(1'b0),
        .PHASESEL0(1'b0), .PHASESEL1(1'b0), .PHASEDIR(1'b1), .PHASESTEP(1'b1), .PHASELOADREG(1'b1)
    );

    gatecl_shell shell (.ap_clk(clock), .locked(locked), .receive(receive), .transmit(transmit));
endmodule
