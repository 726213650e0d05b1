// Package plugin registers the analyzer with golangci-lint as the module plugin "dialfence".
// Name it in .custom-gcl.yml, and run golangci-lint custom:
//
//	plugins:
//	  - module: github.com/dialfence/dialfence/cmd/dialfence-vet
//	    import: github.com/dialfence/dialfence/cmd/dialfence-vet/plugin
//	    version: latest
//
// Its settings are the flags of [analyzer.New].
package plugin
