// to[i] = from[i] + STEP over 64-bit words, in bursts of 16. A task with ap_ctrl_chain, lower-case
// ports, one port that only reads and one that only writes, AMD's FIFO, and no interrupt.
module offset #(parameter longint STEP = 1) (
    input  logic        ap_clk, ap_rst_n,
    input  logic [5:0]  s_axi_control_awaddr, s_axi_control_araddr,
    input  logic [31:0] s_axi_control_wdata,
    input  logic        s_axi_control_awvalid, s_axi_control_wvalid, s_axi_control_bready,
    input  logic        s_axi_control_arvalid, s_axi_control_rready,
    output logic        s_axi_control_awready, s_axi_control_wready, s_axi_control_bvalid,
    output logic        s_axi_control_arready, s_axi_control_rvalid,
    output logic [31:0] s_axi_control_rdata,

    output logic [63:0] m_axi_in_araddr, m_axi_out_awaddr, m_axi_out_wdata,
    output logic [7:0]  m_axi_in_arlen, m_axi_out_awlen,
    output logic [2:0]  m_axi_in_arsize, m_axi_in_arprot,
    output logic        m_axi_in_arvalid, m_axi_in_rready,
    input  logic        m_axi_in_arready, m_axi_in_rvalid, m_axi_in_ruser,
    input  logic [63:0] m_axi_in_rdata,
    output logic        m_axi_out_awvalid, m_axi_out_wvalid, m_axi_out_wlast, m_axi_out_bready,
    input  logic        m_axi_out_awready, m_axi_out_wready, m_axi_out_bvalid
);
    enum logic [1:0] {IDLE, BUSY, DONE} state;
    logic [31:0] registers [16];
    logic [31:0] asked, announced, answered;
    logic [3:0]  beat;
    logic        full, empty;
    wire  [31:0] bursts = registers[8] / 16;

    wire written = s_axi_control_awvalid && s_axi_control_wvalid && !s_axi_control_bvalid;
    wire commanded = written && s_axi_control_awaddr == 0;
    assign {s_axi_control_awready, s_axi_control_wready} = {2{written}};
    assign s_axi_control_arready = !s_axi_control_rvalid;

    assign m_axi_in_araddr = {registers[5], registers[4]} + 128 * asked;
    assign m_axi_out_awaddr = {registers[7], registers[6]} + 128 * announced;
    assign {m_axi_in_arlen, m_axi_out_awlen, m_axi_in_arsize, m_axi_in_arprot} = {8'd15, 8'd15, 3'd3, 3'd0};
    assign m_axi_in_arvalid = state == BUSY && asked < bursts;
    assign m_axi_out_awvalid = state == BUSY && announced < bursts;
    assign {m_axi_in_rready, m_axi_out_wvalid, m_axi_out_wlast, m_axi_out_bready} = {!full, !empty, &beat, 1'b1};

    xpm_fifo_sync #(.FIFO_WRITE_DEPTH(16), .WRITE_DATA_WIDTH(64), .READ_MODE("fwft")) fifo (
        .wr_clk(ap_clk), .rst(!ap_rst_n), .sleep(1'b0), .injectsbiterr(1'b0), .injectdbiterr(1'b0),
        .wr_en(m_axi_in_rvalid), .din(m_axi_in_rdata + STEP), .full,
        .rd_en(m_axi_out_wready), .dout(m_axi_out_wdata), .empty);

    always_ff @(posedge ap_clk) begin
        if (written) registers[s_axi_control_awaddr[5:2]] <= s_axi_control_wdata;
        if (s_axi_control_arready) s_axi_control_rdata <= {state == IDLE, state == DONE, 1'b0};
        asked <= state == BUSY ? asked + (m_axi_in_arvalid && m_axi_in_arready) : 0;
        announced <= state == BUSY ? announced + (m_axi_out_awvalid && m_axi_out_awready) : 0;
        answered <= state == BUSY ? answered + m_axi_out_bvalid : 0;
        beat <= state == BUSY ? beat + (m_axi_out_wvalid && m_axi_out_wready) : 0;
    end

    always_ff @(posedge ap_clk or negedge ap_rst_n)
        if (!ap_rst_n) begin
            state <= IDLE;
            {s_axi_control_bvalid, s_axi_control_rvalid} <= 0;
        end else begin
            s_axi_control_bvalid <= s_axi_control_bvalid ? !s_axi_control_bready : written;
            s_axi_control_rvalid <= s_axi_control_rvalid ? !s_axi_control_rready : s_axi_control_arvalid;
            unique case (state)
                IDLE: if (commanded && s_axi_control_wdata[0]) state <= BUSY;
                BUSY: if (answered == bursts) state <= DONE;
                default: if (commanded && s_axi_control_wdata[4]) state <= IDLE;
            endcase
        end
endmodule
