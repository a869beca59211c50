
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
    output wire             not_empty,
    output wire             full
);
    localparam BITS = $clog2(DEPTH);

    // A pointer's extra bit tells full from empty.
    reg  [BITS:0]   write_pointer;
    reg  [BITS:0]   read_pointer;
    wire [BITS:0]   next_read_pointer = read_pointer + 1'b1;
    wire [BITS-1:0] tail = write_pointer[BITS-1:0];
    wire            level = tail == read_pointer[BITS-1:0];
    wire            lapped = write_pointer[BITS] ^ read_pointer[BITS];

    assign not_empty = ~level | lapped;
    assign full = level & lapped;

    initial begin
        write_pointer = 0;
        read_pointer = 0;
    end

    always @(posedge ap_clk) begin
        if (clear) begin
            write_pointer <= 0;
            read_pointer <= 0;
        end else begin
            if (push) write_pointer <= write_pointer + 1'b1;
            if (pop) read_pointer <= next_read_pointer;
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
            assign head = entries[read_pointer[BITS-1:0]];
        end else begin : in_block_ram
            // The RAM reads a cycle ahead, and so misses an entry that is written just then.
            wire [BITS-1:0]  ahead = pop ? next_read_pointer[BITS-1:0] : read_pointer[BITS-1:0];
            reg  [WIDTH-1:0] stored;
            reg  [WIDTH-1:0] bypassed;
            reg              missed;

            assign head = missed ? bypassed : stored;

            initial begin
                stored = 0;
                bypassed = 0;
                missed = 0;
            end

            always @(posedge ap_clk) begin
                stored <= entries[ahead];
                bypassed <= entry;
                missed <= push & (tail == ahead);
            end
        end
    endgenerate
endmodule
