name: vgnet
