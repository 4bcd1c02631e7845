package command

import (
	"encoding/xml"
	"strings"
)

// An xmlResult is a result that can also be printed as Moab's XML.
type xmlResult interface {
	xml(r *request) *xmlData
}

// xmlData is the root of all of Moab's XML. Some readers take every child for a
// node, so a result fills in only the elements that Moab gives for its command.
type xmlData struct {
	XMLName xml.Name `xml:"Data"`
	// Notices are here and not on standard error, which some readers parse as part of the XML.
	Notices string      `xml:"Notices,attr,omitempty"`
	Object  string      `xml:"Object,omitempty"`
	Cluster *xmlCluster `xml:"cluster"`
	Queues  []xmlQueue  `xml:"queue"`
	Jobs    []xmlJob    `xml:"job"`
	Nodes   []xmlNode   `xml:"node"`
}

// printXML writes a result on one line. The encoder escapes whatever users have
// written, and the printer cleans the line as it does any other.
func (r *request) printXML(p *printer, res xmlResult, notices []string) error {
	data := res.xml(r)
	data.Notices = strings.Join(notices, " ")
	text, err := xml.Marshal(data)
	if err == nil {
		p.line("%s", text)
	}
	return err
}
