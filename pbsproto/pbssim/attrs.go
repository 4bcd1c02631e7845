package pbssim

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"lanai/pbsproto"
)

const resourceList = "Resource_List"

// The names that a server knows. Those of the server and its queues are the commonly used ones.
var (
	serverAttrs = words(`server_state scheduling total_jobs state_count pbs_version default_queue managers operators
		acl_hosts acl_host_enable acl_users acl_user_enable acl_roots log_events log_level mail_from query_other_jobs
		resources_available resources_default resources_max resources_assigned max_running max_user_run max_group_run
		max_user_queuable max_slot_limit max_job_array_size scheduler_iteration node_check_rate tcp_timeout job_stat_rate
		poll_jobs down_on_error mom_job_sync keep_completed next_job_number net_counter moab_array_compatible
		server_name default_node node_pack comment extra_resc submit_hosts kill_delay display_job_server_suffix
		job_exclusive_on_use`)
	queueAttrs = words(`queue_type Priority total_jobs state_count enabled started mtime max_queuable max_user_queuable
		max_running max_user_run max_group_run acl_hosts acl_host_enable acl_users acl_user_enable acl_groups
		acl_group_enable acl_group_sloppy acl_logic_or resources_default resources_max resources_min resources_available
		resources_assigned route_destinations route_held_jobs route_waiting_jobs from_route_only keep_completed
		kill_delay disallowed_types features_required required_login_property is_transit`)
	jobAttrs = words(`Job_Name Job_Owner resources_used job_state queue server Account_Name Checkpoint ctime depend
		Error_Path exec_host exec_gpus Execution_Time group_list Hold_Types interactive Join_Path Keep_Files Mail_Points
		Mail_Users mtime Output_Path Priority qtime Rerunable Resource_List session_id Shell_Path_List stagein stageout
		substate User_List Variable_List euser egroup hashname hop_count queue_rank queue_type sched_hint comment etime
		exit_status forward_x11 submit_args job_array_id job_array_request umask start_time start_count checkpoint_dir
		checkpoint_name checkpoint_time checkpoint_restart_status restart_name fault_tolerant comp_time reported jobtype
		proxy_user submit_host init_work_dir gpu_flags job_arguments x exec_port job_radix total_runtime
		node_exclusive login_node_id exec_mics request_version req_information cpuset_string memset_string L_Request
		idle_slot_limit gpus_reserved mics_reserved`)
	resources = words(`arch cpupercent cput file mem pmem ncpus vmem pvmem nice pcput walltime host nodes neednodes nodect
		other software procs size advres deadline depend ddisk dmem epilogue feature flags gattr geometry gmetric gres
		hostlist image jgroup jobflags minprocspeed minpreempttime minwclimit naccesspolicy nallocpolicy nodeset opsys os
		partition pref procs_bitmap prologue qos queuejob reqattr select signal spriority taskdistpolicy template termsig
		termtime tpn trig var vcores wcrequeue mppwidth mppdepth mppnppn mppnodes mppmem`)
	newerResources = words(`gpus mics`)
	durations      = words(`walltime cput pcput`)
	booleans       = words(`scheduling query_other_jobs enabled started acl_host_enable acl_user_enable acl_group_enable
		Rerunable fault_tolerant node_exclusive down_on_error moab_array_compatible from_route_only interactive job_exclusive_on_use`)
)

func words(list string) map[string]bool {
	set := map[string]bool{}
	for _, word := range strings.Fields(list) {
		set[word] = true
	}
	return set
}

func (s *Server) knowsJobAttr(name string) bool { return jobAttrs[name] && s.version.HasJobAttr(name) }

func undefined(name string) error {
	return refuse(pbsproto.CodeUnknownAttr, "Undefined attribute  %s", name)
}

func badValue(name string) error {
	return refuse(pbsproto.CodeBadValue, "Illegal attribute or resource value for %s", name)
}

// normalize checks a value, and returns it in the form in which the server shows it.
func (s *Server) normalize(a pbsproto.Attr) (pbsproto.Attr, error) {
	if a.Resource != "" && a.Name != "req_information" {
		extra := slices.Contains(strings.Split(s.attrs.Get("extra_resc"), ","), a.Resource)
		if !resources[a.Resource] && !extra && (s.is2() || !newerResources[a.Resource]) {
			return a, refuse(pbsproto.CodeUnknownResource, "Unknown resource type  %s.%s", a.Name, a.Resource)
		}
	}
	switch {
	case a.Op == pbsproto.OpUnset || a.Value == "":
	case durations[a.Resource]:
		seconds, ok := parseSeconds(a.Value)
		if !ok {
			return a, badValue(a.Name + "." + a.Resource)
		}
		a.Value = clockTime(seconds)
	case booleans[a.Name]:
		on, err := strconv.ParseBool(strings.NewReplacer("y", "t", "n", "f").Replace(strings.ToLower(a.Value)))
		if err != nil {
			return a, badValue(a.Name)
		}
		a.Value = "False"
		if on {
			a.Value = "True"
		}
	case a.Name == "queue_type":
		a.Value = map[string]string{"e": "Execution", "r": "Route"}[strings.ToLower(a.Value[:1])]
	}
	return a, nil
}

// apply returns attrs with all the changes made, or an error and none of them.
func (s *Server) apply(attrs, changes pbsproto.Attrs, known func(string) bool) (pbsproto.Attrs, error) {
	changed := slices.Clone(attrs)
	for _, a := range changes {
		if !known(a.Name) {
			return attrs, undefined(a.Name)
		}
		a, err := s.normalize(a)
		if err != nil {
			return attrs, err
		}
		changed = with(changed, a)
	}
	return changed, nil
}

// with makes one change, in place.
func with(attrs pbsproto.Attrs, a pbsproto.Attr) pbsproto.Attrs {
	a.Value, a.Op = edit(attrs.Resource(a.Name, a.Resource), a), pbsproto.OpSet
	i := slices.IndexFunc(attrs, func(b pbsproto.Attr) bool { return a.Name == b.Name && a.Resource == b.Resource })
	switch {
	case a.Value == "" && i >= 0:
		return slices.Delete(attrs, i, i+1)
	case a.Value == "":
	case i >= 0:
		attrs[i] = a
	default:
		attrs = append(attrs, a)
	}
	return attrs
}

// edit returns what a change makes of a value, which for adding and removing is a list.
func edit(old string, a pbsproto.Attr) string {
	switch a.Op {
	case pbsproto.OpUnset:
		return ""
	case pbsproto.OpAdd, pbsproto.OpRemove:
		named := split(a.Value)
		items := slices.DeleteFunc(split(old), func(item string) bool { return slices.Contains(named, item) })
		if a.Op == pbsproto.OpAdd {
			items = append(items, named...)
		}
		return strings.Join(items, ",")
	}
	return a.Value
}

func split(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' })
}

// parseSeconds reads "[[[DD:]HH:]MM:]SS".
func parseSeconds(text string) (int64, bool) {
	units := []int64{1, 60, 3600, 86400}
	fields := strings.Split(text, ":")
	if len(fields) > len(units) {
		return 0, false
	}
	var total int64
	for i, field := range fields {
		n, err := strconv.ParseUint(field, 10, 32)
		if err != nil {
			return 0, false
		}
		total += int64(n) * units[len(fields)-1-i]
	}
	return total, true
}

func clockTime(seconds int64) string {
	return fmt.Sprintf("%02d:%02d:%02d", seconds/3600, seconds/60%60, seconds%60)
}

func number[T int | int64](name string, n T) pbsproto.Attr {
	return pbsproto.Set(name, strconv.FormatInt(int64(n), 10))
}
