
// A queue of tokens that carry nothing. It is never pushed when full, nor popped when empty.
// DEPTH is a power of two, from 2.
module MODULE_NAME #(
    parameter DEPTH = 2
) (
    input  wire ap_clk,
    input  wire clear,
    input  wire push,
    input  wire pop,
    output wire not_empty,
    output wire full
);
    localparam BITS = $clog2(DEPTH);

    reg [BITS:0] count;

    assign not_empty = |count;
    assign full = count[BITS];

    initial count = 0;

    always @(posedge ap_clk) begin
        if (clear) count <= 0;
        else if (push != pop) count <= count + {{BITS{pop}}, 1'b1};
    end
endmodule
