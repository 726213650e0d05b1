//go:build !unix

package httpserver

import "math"

func descriptorLimit() int { return math.MaxInt32 }
