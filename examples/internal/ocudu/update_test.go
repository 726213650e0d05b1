package ocudu

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func ecef() Update {
	return Update{Cell{"00101", 6733824}, 30, Ephemeris{ECEF: &ECEF{X: 6921000, VY: 4062.5, VZ: 6060.8}}}
}

func orbital() Update {
	return Update{Cell{"001001", 0}, 900, Ephemeris{Orbital: &Orbital{7578137, 0.0012, 1.25, 2.5, 0.925, 0.75}}}
}

func TestFrame(t *testing.T) {
	epoch := time.Date(2100, 1, 1, 8, 0, 0, 500_900_000, time.FixedZone("", 8*3600))
	frame, err := ecef().Frame(epoch)
	require.NoError(t, err)
	require.JSONEq(t, `{"cmd":"ntn_config_update","cells":[{"plmn":"00101","nci":6733824,"epoch_timestamp":4102444800500,
		"ntn_ul_sync_validity_duration":30,"ephemeris_info":{"ecef":{"position_x":6921000,"position_y":0,"position_z":0,
		"velocity_vx":0,"velocity_vy":4062.5,"velocity_vz":6060.8}}}]}`, string(frame))

	frame, err = orbital().Frame(epoch)
	require.NoError(t, err)
	require.JSONEq(t, `{"cmd":"ntn_config_update","cells":[{"plmn":"001001","nci":0,"epoch_timestamp":4102444800500,
		"ntn_ul_sync_validity_duration":900,"ephemeris_info":{"orbital":{"semi_major_axis":7578137,"eccentricity":0.0012,
		"periapsis":1.25,"longitude":2.5,"inclination":0.925,"mean_anomaly":0.75}}}]}`, string(frame))
}

func TestUnsafeUpdateHasNoFrame(t *testing.T) {
	for _, tt := range []struct {
		base   func() Update
		change func(*Update)
		want   string
	}{
		{ecef, func(u *Update) { u.PLMN = "0010" }, "plmn"},
		{ecef, func(u *Update) { u.PLMN = "00101\n" }, "plmn"},
		{ecef, func(u *Update) { u.NCI = 1 << 36 }, "nci"},
		{ecef, func(u *Update) { u.NCI = -1 }, "nci"},
		{ecef, func(u *Update) { u.ValidityDuration = 7 }, "validity"},
		{ecef, func(u *Update) { u.ValidityDuration = 0 }, "validity"},
		{ecef, func(u *Update) { u.Ephemeris.ECEF = nil }, "one form"},
		{ecef, func(u *Update) { u.Ephemeris.Orbital = orbital().Ephemeris.Orbital }, "one form"},
		{ecef, func(u *Update) { u.Ephemeris.ECEF.X = 0 }, "centre"},
		{ecef, func(u *Update) { u.Ephemeris.ECEF.Y = math.Nextafter(-43620761.6, math.Inf(-1)) }, "position"},
		{ecef, func(u *Update) { u.Ephemeris.ECEF.Z = math.NaN() }, "position"},
		{ecef, func(u *Update) { u.Ephemeris.ECEF.VX = math.Nextafter(7864.26, math.Inf(1)) }, "velocity"},
		{orbital, func(u *Update) { u.Ephemeris.Orbital.SemiMajorAxis = 6499999 }, "semi_major_axis"},
		{orbital, func(u *Update) { u.Ephemeris.Orbital.Eccentricity = 0.015006 }, "eccentricity"},
		{orbital, func(u *Update) { u.Ephemeris.Orbital.Periapsis = -0.1 }, "periapsis"},
		{orbital, func(u *Update) { u.Ephemeris.Orbital.Longitude = 6.3 }, "longitude"},
		{orbital, func(u *Update) { u.Ephemeris.Orbital.MeanAnomaly = math.Inf(1) }, "mean_anomaly"},
		{orbital, func(u *Update) { u.Ephemeris.Orbital.Inclination = 3.15 }, "inclination"},
	} {
		u := tt.base()
		tt.change(&u)
		frame, err := u.Frame(time.Now())
		require.ErrorContains(t, err, tt.want)
		require.Nil(t, frame)
	}
}
