methods: [wsso]
