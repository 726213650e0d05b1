//go:build !linux

package main

import "fmt"

func reportPodDial(int) { fmt.Printf("\n%s: not measured, because it needs Linux\n", podWork) }

func reportExec(int) { fmt.Println("\ndialfence exec: not measured, because it needs Linux") }

func runRole(int) bool { return false }
