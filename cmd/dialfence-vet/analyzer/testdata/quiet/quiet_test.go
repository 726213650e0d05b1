package quiet

import "net/http"

var inTest = &http.Client{}

//dialfence:allow
func helper(u string) { get(u); http.Get(u) }
