methods: [afso]
