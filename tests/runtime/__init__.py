"""The OpenCL API as a host program meets it: queues, events and memory."""
