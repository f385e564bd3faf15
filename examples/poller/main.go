// Polls an API for new events, and starts a run of the job on-event for each. The job's state holds the cursor, so
// every run goes on where the last one stopped, on whichever host.
package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"

	"wasmcron"
)

//wasmcron:default schedule = "@every 30s"
//wasmcron:default timeout = "5m"
//wasmcron:default retries = 3
func main() { wasmcron.Run(poll) }

func poll(ctx *wasmcron.Context) (string, error) {
	token, err := ctx.Secret("api_token")
	if err != nil {
		return "", err
	}
	api := feed{url: os.Getenv("EVENTS_URL"), token: token}
	cursor, err := ctx.State.Get("cursor")
	if err != nil {
		return "", err
	}

	for seen := 0; !ctx.Stopping(); {
		page, err := api.after(ctx, string(cursor))
		if err != nil {
			return "", err
		}
		if len(page) == 0 {
			return fmt.Sprintf("%d new events", seen), nil
		}
		for _, event := range page {
			// A host can die before the cursor is saved. The key makes an event that comes again the same run.
			if _, err := ctx.Enqueue("on-event", wasmcron.EnqueueOptions{Input: event.json, Key: event.id}); err != nil {
				return "", err
			}
		}
		cursor = []byte(page[len(page)-1].id)
		if err := ctx.State.Set("cursor", cursor); err != nil {
			return "", err
		}
		seen += len(page)
		ctx.Progress(wasmcron.Progress{Done: seen})
		slog.Info("handed on a page", "events", len(page), "cursor", string(cursor))
	}
	return "", errors.New("the host is stopping; another goes on from the cursor")
}
