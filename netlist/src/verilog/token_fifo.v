
// A queue of tokens that carry nothing. It is never pushed when full, nor popped when empty.
// DEPTH is a power of two, from 2.
module MODULE_NAME #(
    parameter DEPTH = 2
) (
    input  wire ap_clk,
    input  wire clear,
    input  wire push,
    input  wire pop,
    output reg  not_empty,
    output wire full
);
    localparam BITS = $clog2(DEPTH);

    reg [BITS:0] count;

    assign full = count[BITS];

    initial begin
        count = 0;
        not_empty = 0;
    end

    always @(posedge ap_clk) begin
        if (clear) begin
            count <= 0;
            not_empty <= 0;
        end else if (push != pop) begin
            count <= count + {{BITS{pop}}, 1'b1};
            not_empty <= push | (|count[BITS:1]);
        end
    end
endmodule
