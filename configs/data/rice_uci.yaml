name: rice_uci
