methods: [eafso]
