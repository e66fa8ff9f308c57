"""xDiT's rules. More are data, in conf/tables/xfuser/rules/."""
