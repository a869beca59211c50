"""gatecld and its clients."""
