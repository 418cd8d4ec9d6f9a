methods: [pso]
