"""Runs inside the simulator, and joins the shell's pins to a UDP socket or a pseudo-terminal on this machine."""

import json
import os
import random
import socket
import tty
from pathlib import Path

import cocotb
from cocotb.simtime import get_sim_time
from cocotb.triggers import Timer
from cocotbext.eth import GmiiFrame, RgmiiSink, RgmiiSource
from cocotbext.uart import UartSink, UartSource
from scapy.layers.inet import IP, UDP
from scapy.layers.l2 import ARP, Ether

FOLDER = Path(os.environ["SHELL_FOLDER"])
BOARD = json.loads((FOLDER / "settings.json").read_text())
WIRES = json.loads((FOLDER / "wires.json").read_text())
HOST_MAC, HOST_ADDRESS, BOARD_ADDRESS = "02:00:00:00:00:01", "127.0.0.2", "127.0.0.1"


def record(event, **facts):
    with (FOLDER / "events.jsonl").open("a") as events:
        print(json.dumps({"event": event, "ns": get_sim_time("ns"), **facts}), file=events)


class Network:
    """Loses, doubles and delays packets, each with the same odds."""

    def __init__(self):
        self.random = random.Random(1)

    def carry(self, deliver, packet):
        fate = self.random.random() / max(WIRES["odds"], 1e-9)
        if fate < 3:
            record(["lost", "doubled", "delayed"][int(fate)])
        for more in [[], [0, self.random.choice([1, 40, 400])], [30], [0]][min(int(fate), 3)]:
            cocotb.start_soon(self.later(WIRES["latency_us"] + more, deliver, packet))

    async def later(self, microseconds, deliver, packet):
        await Timer(1000 * microseconds + 1, "ns")
        deliver(packet)


async def ethernet(pins):
    source, sink = (
        RgmiiSource(pins.rx_data, pins.rx_ctl, pins.rx_clock),
        RgmiiSink(pins.tx_data, pins.tx_ctl, pins.tx_clock),
    )
    port, network = socket.socket(type=socket.SOCK_DGRAM), Network()
    port.bind((BOARD_ADDRESS, BOARD["port"]))
    port.setblocking(False)
    board_mac = None

    def to_board(packet):
        source.send_nowait(GmiiFrame.from_payload(bytes(packet)))

    def to_host(packet):
        record("reply", bytes=len(packet.load))
        port.sendto(packet.load, (BOARD_ADDRESS, packet.dport))

    (FOLDER / "ready").touch()
    while True:
        await Timer(1 if board_mac else 20, "us")
        while not sink.empty():
            frame = sink.recv_nowait()
            assert frame.check_fcs(), "the shell sent a frame with a wrong checksum"
            packet = Ether(bytes(frame.get_payload()))
            if ARP in packet and packet.op == 2:
                board_mac = packet.hwsrc
            elif ARP in packet:
                asked = ARP(op=2, hwsrc=HOST_MAC, psrc=HOST_ADDRESS, hwdst=packet.hwsrc, pdst=packet.psrc)
                to_board(Ether(src=HOST_MAC, dst=packet.src) / asked)
            else:
                assert (packet.dst, packet[IP].dst) == (HOST_MAC, HOST_ADDRESS)
                network.carry(to_host, packet[UDP])
        if not board_mac:
            asking = ARP(hwsrc=HOST_MAC, psrc=HOST_ADDRESS, pdst=BOARD_ADDRESS)
            to_board(Ether(src=HOST_MAC, dst="ff:ff:ff:ff:ff:ff") / asking)
        while board_mac and (datagram := next_datagram(port)):
            record("request", bytes=len(datagram[0]))
            headers = Ether(src=HOST_MAC, dst=board_mac) / IP(src=HOST_ADDRESS, dst=BOARD_ADDRESS)
            network.carry(to_board, headers / UDP(sport=datagram[1][1], dport=BOARD["port"]) / datagram[0])


def next_datagram(port):
    try:
        return port.recvfrom(2048)
    except BlockingIOError:
        return None


async def serial(pins):
    # The adapter's clock is not the board's.
    source, sink = (
        UartSource(pins.receive, baud=WIRES["baud"] * 1.01),
        UartSink(pins.transmit, baud=WIRES["baud"] * 1.01),
    )
    port, other_end = os.openpty()
    tty.setraw(other_end)
    os.set_blocking(port, False)
    (FOLDER / "port").symlink_to(os.ttyname(other_end))
    (FOLDER / "ready").touch()
    while True:
        await Timer(20, "us")
        os.write(port, sink.read_nowait())
        try:
            source.write_nowait(os.read(port, 4096))
        except BlockingIOError:
            continue


@cocotb.test()
async def serve(pins):
    await (serial if BOARD["address"] is None else ethernet)(pins)
