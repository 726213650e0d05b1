// Package importer tests the module as a program outside the checkout gets it.
package importer
