name: corn_vgnet
