name: coconut
