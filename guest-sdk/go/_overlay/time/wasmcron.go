package time

import (
	"internal/stringslite"
	"syscall"
)

// The host puts the zones where Unix has them.
func init() { platformZoneSources = append(platformZoneSources, "/usr/share/zoneinfo") }

// As on Unix, TZ names a zone or a file, and the local zone is UTC if there is no such thing.
//
//wasmcron:replaces zoneinfo_wasip1.go
func initLocal() {
	zone, _ := syscall.Getenv("TZ")
	if zone = stringslite.TrimPrefix(zone, ":"); zone == "" {
		stdInitLocal()
		return
	}
	sources := platformZoneSources
	if zone[0] == '/' {
		sources = []string{""}
	}
	if found, err := loadLocation(zone, sources); err == nil {
		localLoc = *found
		return
	}
	localLoc.name = "UTC"
	print("TZ is ", zone, ", which is no time zone; the local time is UTC\n")
}
