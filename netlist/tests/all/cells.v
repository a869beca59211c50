// Every kind of cell that Yosys makes, with mixed widths and signs. No result is ever undefined.
module cells (
    input wire ap_clk, reset,
    input wire [12:0] a, input wire [6:0] b, input wire [2:0] c,
    output wire [15:0] o_0, o_1, o_2, o_3, o_4, o_5, o_6, o_7, o_8, o_9, o_10, o_11, o_12, o_13, o_14,
    output wire [4:0] narrow_0, narrow_1, narrow_2,
    output wire [17:0] flags,
    output wire [7:0] gray, words, bytes, many,
    output reg [7:0] chosen, counter, cleared
);
    wire signed [12:0] sa = a;
    wire signed [6:0] sb = b, odd = b | 7'd1;
    wire [31:0] wide = {a, b, a[11:0]};
    assign {o_0, o_1} = {a + b + 16'd0, a - b * c + 16'd0};
    assign o_2 = sa + sb, o_3 = sa * sb, o_4 = -sb, o_5 = ~sb, o_6 = sa ~^ sb, o_7 = sa / odd, o_8 = sa % odd;
    assign o_9 = sa >>> c, o_10 = sa >> c, o_11 = sb << c, o_12 = a >>> b, o_13 = a / (b | 7'd1);
    assign o_14 = {wide[c * 4 +: 4], wide[c + 9 -: 8], wide[16 + $signed(c) +: 3], wide[b[4:0]]};
    assign narrow_0 = sa >>> c, narrow_1 = sa / odd, narrow_2 = a << c;
    assign flags = {sa < sb, sa <= sb, sa > sb, sa >= sb, a < b, a >= b, sa == sb, a != b, a === b,
                    &b, |b, ^a, ~^a, !b, a && b, b || c, sa < b, ~&c};
    assign gray = {1'b0, gray[7:1]} ^ a[7:0];

    always @* case (c)
        0, 5: chosen = a[7:0];
        1: chosen = b;
        3: chosen = 8'd77;
        default: begin chosen = 0; chosen[b[2:0]] = 1; end
    endcase

    initial counter = 8'd200;
    always @(posedge ap_clk) if (b == 0) counter <= 3; else if (c[0]) counter <= counter + 1;
    always @(posedge ap_clk or negedge reset) if (!reset) cleared <= 8'd9; else if (c[1]) cleared <= a[7:0];

    reg [7:0] from_four [4:11], lanes [0:3], ported [0:7];
    integer index;
    initial for (index = 0; index < 8; index = index + 1) begin
        from_four[index + 4] = index * 3;
        ported[index] = index;
        lanes[index / 2] = 0;
    end
    always @(posedge ap_clk) begin
        if (b[0]) from_four[c + 4'd4] <= a[7:0];
        if (b[1]) lanes[c[1:0]][3:0] <= a[3:0];
        if (b[2]) lanes[c[1:0]][7:4] <= a[7:4];
        ported[c] <= 1;
        if (b[3]) ported[a[2:0]] <= b;
        if (b[4]) ported[a[5:3]] <= a[12:5];
    end
    assign words = from_four[a[2:0] + 4'd4] ^ from_four[b[2:0] + 4'd4] + from_four[c + 4'd4];
    assign bytes = lanes[a[1:0]], many = ported[b[6:4]];
endmodule
