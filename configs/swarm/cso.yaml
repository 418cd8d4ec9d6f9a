methods: [cso]
