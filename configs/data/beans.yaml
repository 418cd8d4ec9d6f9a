name: beans
