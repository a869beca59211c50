"""Runs inside the simulator, and serves a card on the socket `card` of its folder.

A request is a line, and so is its answer. Numbers and bytes are hexadecimal.

| request | what it does |
| `read OFFSET`, `write OFFSET VALUE` | a register |
| `fetch ADDRESS SIZE`, `store ADDRESS BYTES` | the memory behind the design's ports |
| `poll` | twice the count of MSIs so far, and the interrupt line |
| `load UUID NAME`, `uuid` | an xclbin |
| `pages BUS PHYSICAL ...`, `master 0 or 1` | what the guest's IOMMU maps, and its PCI command |
| `mode LETTER` | `f`: memory fails, `d`: interrupts are lost, `n`: neither. `l` loads, `c` logs the writes |
"""

import inspect
import os
import random
import select
import socket
from pathlib import Path

from cocotb.triggers import Timer

FOLDER = Path(os.environ["CARD_FOLDER"])
# With nothing under way for this many turns, the simulation waits for a request.
QUIET_TURNS = 8


def pauses(seed, odds=0.3):
    """For a channel of one of the models: short stalls, and now and then a long one."""
    chance = random.Random(seed)
    while True:
        yield from [chance.random() < odds] * chance.choice([1, 1, 1, 2, 3, 20])


class Card:
    """A subclass has a method for each request, and `activity` and `writes`, which count what its design does."""

    state, loaded = "n", "0"

    def uuid(self):
        return self.loaded

    async def load(self, uuid, _name):
        self.loaded = uuid
        await self.power_on()

    async def mode(self, letter):
        if letter == "l":
            await self.power_on()
        elif letter == "c":
            with (FOLDER / "counts").open("a") as counts:
                print(self.writes, file=counts)
        else:
            self.state = letter

    async def serve(self):
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(str(FOLDER / "card.new"))
        listener.listen()
        (FOLDER / "card.new").rename(FOLDER / "card")
        clients, quiet, activity = {}, 0, 0
        while True:
            for ready in select.select([listener, *clients], [], [], None if quiet > QUIET_TURNS else 0)[0]:
                if ready is listener:
                    client = listener.accept()[0]
                    clients[client] = client.makefile()
                elif (name := await self.answer(ready, clients[ready])) is None:
                    del clients[ready]
                elif name in ("write", "load", "mode"):
                    quiet = 0
            if quiet <= QUIET_TURNS:
                await Timer(200, "ns")
                quiet, activity = quiet + 1 if activity == self.activity else 0, self.activity

    async def answer(self, client, lines):
        try:
            name, *arguments = lines.readline().split() or [None]
            if name:
                answer = getattr(self, name)(*arguments)
                client.sendall(f"{(await answer if inspect.isawaitable(answer) else answer) or ''}\n".encode())
        except ConnectionError:
            return None
        return name
