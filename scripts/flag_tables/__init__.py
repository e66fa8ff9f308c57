"""Reads the flags of vLLM, vLLM-Omni and xfuser from their source, for generate_flag_tables.py."""
