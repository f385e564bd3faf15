package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"wasmcron"
)

// A feed answers GET URL?after=ID with a JSON array of the next events, oldest first.
type feed struct{ url, token string }

type event struct{ id, json string }

var client = &http.Client{Timeout: 30 * time.Second}

func (f feed) after(ctx context.Context, cursor string) ([]event, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, f.url+"?after="+url.QueryEscape(cursor), nil)
	if err != nil {
		return nil, wasmcron.NoRetry(err)
	}
	request.Header.Set("Authorization", "Bearer "+f.token)
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, refusal(response)
	}

	var page []event
	if err := json.NewDecoder(response.Body).Decode(&page); err != nil {
		return nil, fmt.Errorf("reading the events: %w", err)
	}
	return page, nil
}

// refusal tells the host whether, and when, a retry is worth it.
func refusal(response *http.Response) error {
	err := fmt.Errorf("the API answered %s", response.Status)
	if seconds, invalid := strconv.Atoi(response.Header.Get("Retry-After")); invalid == nil {
		return wasmcron.RetryAfter(time.Duration(seconds)*time.Second, err)
	}
	if response.StatusCode < 500 && response.StatusCode != http.StatusTooManyRequests {
		return wasmcron.NoRetry(err)
	}
	return err
}

func (e *event) UnmarshalJSON(text []byte) error {
	var fields struct{ ID string }
	if err := json.Unmarshal(text, &fields); err != nil {
		return err
	}
	if fields.ID == "" {
		return errors.New("an event has no id")
	}
	*e = event{id: fields.ID, json: string(text)}
	return nil
}
