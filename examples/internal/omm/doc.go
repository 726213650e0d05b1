// Package omm reads published orbital elements, and computes from them where a
// satellite is. It does no I/O of its own.
//
// The format is the Orbit Mean-Elements Message (OMM) in JSON, as CelesTrak and
// Space-Track serve it. Its elements are mean elements, which have a meaning only
// in the SGP4 model. [Parse] returns a [Catalog], and [Elements.StateAt] runs SGP4.
package omm
