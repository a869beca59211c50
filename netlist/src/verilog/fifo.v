
// A queue whose oldest entry is on show. It is never pushed when full, nor popped when empty.
// DEPTH is a power of two, from 2.
module MODULE_NAME #(
    parameter DEPTH = 2,
    parameter WIDTH = 1
) (
    input  wire             ap_clk,
    input  wire             clear,
    input  wire             push,
    input  wire             pop,
    input  wire [WIDTH-1:0] entry,
    output wire [WIDTH-1:0] head,
    output reg              not_empty,
    output reg              full
);
    localparam BITS = $clog2(DEPTH);

    reg  [BITS-1:0] oldest;
    reg  [BITS-1:0] tail;
    wire [BITS-1:0] second = oldest + 1'b1;
    wire [BITS-1:0] next_tail = tail + 1'b1;
    wire            holds_one = second == tail;

    initial begin
        oldest = 0;
        tail = 0;
        not_empty = 0;
        full = 0;
    end

    // The flags are registers, so that a handshake's logic starts with a whole cycle.
    always @(posedge ap_clk) begin
        if (clear) begin
            oldest <= 0;
            tail <= 0;
            not_empty <= 0;
            full <= 0;
        end else begin
            if (push) tail <= next_tail;
            if (pop) oldest <= second;
            not_empty <= push | not_empty & ~(pop & holds_one);
            full <= ~pop & (full | push & (next_tail == oldest));
        end
    end

    reg [WIDTH-1:0] entries [0:DEPTH-1];
`ifndef GATECL_RAM_STARTS_AT_ZERO
    integer index;
    initial for (index = 0; index < DEPTH; index = index + 1) entries[index] = 0;
`endif

    always @(posedge ap_clk) begin
        if (push) entries[tail] <= entry;
    end

    generate
        if (DEPTH <= DEEPEST_IN_LUTS) begin : in_lut_ram
            assign head = entries[oldest];
        end else begin : in_block_ram
            // The head is a register. The RAM reads the entry after it, and misses one that is written just then.
            wire [BITS-1:0]  third = second + 1'b1;
            wire [BITS-1:0]  ahead = pop ? third : second;
            reg  [WIDTH-1:0] stored;
            reg  [WIDTH-1:0] bypassed;
            reg              missed;
            reg  [WIDTH-1:0] shown;

            assign head = shown;

            initial begin
                stored = 0;
                bypassed = 0;
                missed = 0;
                shown = 0;
            end

            always @(posedge ap_clk) begin
                stored <= entries[ahead];
                bypassed <= entry;
                missed <= push & (pop ? third == tail : holds_one);
                if (pop | ~not_empty) shown <= ~not_empty | holds_one ? entry : missed ? bypassed : stored;
            end
        end
    endgenerate
endmodule
