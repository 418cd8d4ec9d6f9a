methods: []
