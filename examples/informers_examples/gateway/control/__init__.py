"""The control plane: builds plans, hands them to agents, and writes what came of them."""
