methods: [pso, afso, eafso, cso, wsso]
