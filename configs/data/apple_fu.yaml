name: apple_fu
