"""Adapters that give a user's convolution or model the calling convention of ours."""
