package conf

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// field ties a key to the variable that it sets.
type field struct {
	name   string
	read   func(*entry) error
	show   func() string // the variable as TOML; nil if the key has no default
	fields []field       // of a section with fixed keys
	// refused marks a key that is not valid in this section. Its field exists only
	// so that the error can say where the key belongs.
	refused bool
}

// valueType reads and writes one kind of value.
type valueType[T any] struct {
	parse  func(*entry) (T, error)
	format func(T) string
}

// bind makes the field that reads a key into variable.
func bind[T any](name string, variable *T, t valueType[T]) field {
	f := field{name: name, read: func(e *entry) (err error) {
		*variable, err = t.parse(e)
		return err
	}}
	if t.format != nil {
		f.show = func() string { return t.format(*variable) }
	}
	return f
}

// optional makes a type whose variable is nil until it is written.
func optional[T any](t valueType[T]) valueType[*T] {
	return valueType[*T]{parse: func(e *entry) (*T, error) {
		v, err := t.parse(e)
		return &v, err
	}}
}

// section is a table with fixed keys.
func section(name string, fields ...field) field {
	return field{name: name, fields: fields, read: func(e *entry) error { return readTable(e, fields).orNil() }}
}

// collection is a table whose keys the site chooses.
func collection(name, example string, readItem func(*entry) error) field {
	return field{name: name, read: func(e *entry) error {
		if !e.isTable() {
			return fmt.Errorf("expected names with values, as in %s", example)
		}
		var faults Faults
		for _, item := range e.items {
			if faults.add(item, readItem(item)); len(faults) >= maxFaults {
				break
			}
		}
		return faults.orNil()
	}}
}

// onlyIf refuses a key that would not be enforced where it stands.
func onlyIf(enforced bool, belongs string, f field) field {
	if enforced {
		return f
	}
	return field{name: f.name, refused: true, read: func(*entry) error {
		return errors.New("has no effect here; it belongs " + belongs)
	}}
}

func readTable(table *entry, fields []field) (faults Faults) {
	if !table.isTable() {
		faults.add(table, fmt.Errorf("expected a section, not a value; start one with a line like [%s]", sectionExample(table)))
		return faults
	}
	for _, e := range table.items {
		if i := slices.IndexFunc(fields, func(f field) bool { return f.name == e.name }); i >= 0 {
			faults.add(e, fields[i].read(e))
		} else {
			faults.add(e, unknownKey(e, fields))
		}
		if len(faults) >= maxFaults {
			break
		}
	}
	return faults
}

// sectionExample returns the header to suggest where a value stands in place of a section.
func sectionExample(e *entry) string {
	if parent, found := strings.CutSuffix(e.key, "."+e.name); found && !strings.Contains(parent, ".") {
		return parent + ".NAME"
	}
	return e.key
}

func unknownKey(e *entry, fields []field) error {
	var names []string
	for _, f := range fields {
		if !f.refused {
			names = append(names, f.name)
		}
	}
	problem := fmt.Sprintf("unknown key; the nearest valid name is %q", Nearest(e.name, names))
	if homes := sectionsWith(e.name); len(homes) > 0 {
		problem += fmt.Sprintf(", and %s belongs %s", e.name, strings.Join(homes, " or "))
	}
	return errors.New(problem)
}

// sectionsWith says where a key of that name is valid.
func sectionsWith(name string) (homes []string) {
	has := func(fields []field) bool {
		return slices.ContainsFunc(fields, func(f field) bool { return f.name == name && !f.refused })
	}
	for _, f := range Default().fields() {
		if f.name == name && f.show != nil {
			homes = append(homes, "above the first section")
		} else if has(f.fields) {
			homes = append(homes, "in ["+f.name+"]")
		}
	}
	for _, named := range namedSections() {
		if has(named.fields) {
			homes = append(homes, "in ["+named.name+".NAME]")
		}
	}
	return homes
}
