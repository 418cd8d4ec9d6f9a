name: evgg16
