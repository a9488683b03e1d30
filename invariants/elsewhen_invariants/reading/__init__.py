"""How the invariants read a store: in pages, in one pass where they can, and in bounded memory."""
