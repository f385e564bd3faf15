package main

import (
	"os"
	"path/filepath"
	"time"
)

// Libraries load zones while their packages are initialized.
var berlin = must(time.LoadLocation("Europe/Berlin"))

func zones() results {
	// The local zone is read at its first use.
	check(os.Setenv("TZ", "America/New_York"))
	summer := time.Date(2027, 7, 1, 23, 30, 0, 0, time.UTC)
	_, unknown := time.LoadLocation("Europe/Nowhere")
	return results{
		"local":   []string{time.Local.String(), summer.Local().String()},
		"berlin":  []string{summer.In(berlin).String(), summer.AddDate(30, 6, 0).In(berlin).String()},
		"gap":     time.Date(2027, 3, 28, 2, 30, 0, 0, berlin).UTC(),
		"unknown": message(unknown),
	}
}

func tempFiles() results {
	dir := must(os.MkdirTemp("", "report"))
	check(os.WriteFile(filepath.Join(dir, "draft"), []byte("a,b"), 0o600))
	check(os.Rename(filepath.Join(dir, "draft"), filepath.Join(dir, "report.csv")))
	found := must(filepath.Glob(filepath.Join(dir, "*.csv")))
	text := must(os.ReadFile(found[0]))
	check(os.RemoveAll(dir))
	_, gone := os.Stat(dir)
	return results{"name": filepath.Base(found[0]), "text": string(text), "gone": os.IsNotExist(gone)}
}
