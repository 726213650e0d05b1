// Package manifest reads Kubernetes objects from YAML or JSON as people save
// them: several documents, the List that kubectl get prints, UTF-16 from
// PowerShell. Values are read as kubectl reads them, and errors have line numbers.
//
// [Read] finds each object's kind and name. Decode the ones that you need with
// [Object.Decode]; the others cost only their parsing.
package manifest
