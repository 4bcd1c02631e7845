package command

import (
	"errors"

	"github.com/spf13/pflag"

	"lanai/admin"
)

var releaseresSpec = &spec{
	name:     "releaseres",
	operands: "RESERVATION...",
	summary:  "Remove reservations",
	details:  "The number after the dot may be left off if only one has that name.",
	examples: []string{"releaseres course.0"},
	role:     admin.Operator, minOperands: 1, maxOperands: many,
	complete: reservationNames,
	define:   func(*pflag.FlagSet) action { return (*request).releaseReservations },
}

func (r *request) releaseReservations(operands []string) (result, error) {
	released := &releasedReservations{}
	var errs []error
	for _, name := range distinctInOrder(operands) {
		res, err := r.reservation(name)
		if err == nil {
			err = r.daemon.ReleaseReservation(r.ctx, r.Caller.Name, res.Name)
		}
		if errs = append(errs, err); err == nil {
			released.Names = append(released.Names, res.Name)
		}
	}
	if len(released.Names) == 0 {
		return nil, errors.Join(errs...)
	}
	return released, errors.Join(errs...)
}

type releasedReservations struct {
	heading
	Names []string `json:"released"`
}

func (r *releasedReservations) text(p *printer) {
	for _, name := range r.Names {
		p.line("released User reservation '%s'", name)
	}
}
