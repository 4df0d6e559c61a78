package archive

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLimitsFromEnv(t *testing.T) {
	for _, tc := range []struct {
		bytes, entries string
		want           Limits
		wantErr        string
	}{
		{want: Limits{MaxBytes: 256 << 20, MaxEntries: 50_000}},
		{bytes: "1000", entries: "7", want: Limits{MaxBytes: 1000, MaxEntries: 7}},
		{bytes: "2 GiB", want: Limits{MaxBytes: 2 << 30, MaxEntries: 50_000}},
		{bytes: "lots", wantErr: envMaxBytes},
		{bytes: "99999999999GiB", wantErr: envMaxBytes},
		{entries: "0", wantErr: envMaxEntries},
	} {
		t.Run(tc.bytes+"/"+tc.entries, func(t *testing.T) {
			t.Setenv(envMaxBytes, tc.bytes)
			t.Setenv(envMaxEntries, tc.entries)
			limits, err := LimitsFromEnv()
			if tc.wantErr != "" {
				require.ErrorContains(t, err, tc.wantErr)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, tc.want, limits)
		})
	}
}
