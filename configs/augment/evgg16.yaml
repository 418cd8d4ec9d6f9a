# The paper names scaling, rotation and cropping, without amounts.
rotate: [-30, 30]
zoom: [0.9, 1.1]
crop: 0.7
