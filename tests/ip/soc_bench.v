// Prints what the firmware says, until that is a zero.
module bench;
    reg clock = 0, reset = 1;
    wire is_said;
    wire [31:0] letter;
    soc soc (.*);
    always #1 clock = !clock;
    initial #64 reset = 0;
    initial #1_000_000 $finish;
    always @(posedge clock) if (is_said) if (letter == 0) $finish; else $write("%c", letter[7:0]);
endmodule
