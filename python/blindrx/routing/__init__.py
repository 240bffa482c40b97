"""Networks that predict which receiver decodes a packet, and the policies that use them."""
