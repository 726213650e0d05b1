// Package directives uses the allow directive.
//
// dialfence: a sentence such as this one is no directive.
package directives

import "net/http"

func Allowed(u string) {
	http.Get(u) //dialfence:allow the admin sets it

	//dialfence:allow see https://example.com/why
	http.Get(u)

	http.Get(u) //dialfence:allow each line
	http.Get(u) //dialfence:allow has its own
}

func OnlyOne(u string) {
	http.Get(u) //dialfence:allow this line only
	http.Get(u) // want `http.Get`

	//dialfence:allow the first only
	_ = []any{http.Get, http.Head} // want `http.Head`
}

func Wrong(u string) {
	http.Get(u) //dialfence:allow // want `http.Get` `//dialfence:allow needs a reason`

	//dialfence:allow too far above // want `//dialfence:allow has no finding to silence`

	http.Get(u) // want `http.Get`

	http.Get(u) // dialfence:allow a space // want `http.Get` `is misspelled`
	http.Get(u) //dialfence:ignore another verb // want `http.Get` `is misspelled`
}
