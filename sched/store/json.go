package store

import (
	"context"
	"database/sql/driver"
	"encoding/json"
	"fmt"
)

// asJSON reads and writes a value as a column of JSON.
type asJSON[T any] struct{ value *T }

func (j asJSON[T]) Value() (driver.Value, error) {
	text, err := json.Marshal(j.value)
	return string(text), err
}

func (j asJSON[T]) Scan(column any) error {
	text, _ := column.(string)
	if err := json.Unmarshal([]byte(text), j.value); err != nil {
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return nil
}

// jsonRows runs a query whose only column is JSON.
func jsonRows[T any](ctx context.Context, q querier, query string, args ...any) ([]T, error) {
	return collect(ctx, q, func(row *T) []any { return []any{asJSON[T]{row}} }, query, args...)
}
