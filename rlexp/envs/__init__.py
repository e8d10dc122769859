"""Environments: compiled classic control, and an adapter for any Gymnasium environment."""
