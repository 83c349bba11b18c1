"""The best fixed decision in hindsight, with its gap."""
